"""ns-3's Python bindings and our compiled C++. Nothing else in the project touches cppyy."""
