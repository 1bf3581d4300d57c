"""The modules that `make proto` generates from proto/, and the conversion of their messages to models."""
