"""The report: its words, tables and figures, as HTML or Markdown."""
