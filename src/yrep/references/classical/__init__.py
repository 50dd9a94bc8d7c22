"""References without a posterior: parameters held at one point, or removed by conditioning."""
