"""The web pages: routes, forms and browser sessions."""
