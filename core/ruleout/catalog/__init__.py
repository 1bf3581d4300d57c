"""Knowledge that several services share, as data: products and mechanisms."""
