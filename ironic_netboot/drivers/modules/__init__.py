"""The boot formats. ``formats.py`` lists them."""
