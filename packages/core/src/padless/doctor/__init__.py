"""`padless doctor`: try the installed frameworks, and turn their failures into fixes."""
