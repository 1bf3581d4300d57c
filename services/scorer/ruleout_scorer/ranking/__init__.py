"""The linear model, its weights, the shortlist and confidence penalties."""
