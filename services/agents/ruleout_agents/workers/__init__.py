"""Message bus handlers of the agent pools."""
