"""Label Studio, fewframes and a sample project on one machine."""
