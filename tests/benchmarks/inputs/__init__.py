"""The builders of inputs. Each takes a folder to write to, a size, and any options."""
