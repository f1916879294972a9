"""C and C++: CMake, Meson, Autotools and Make."""
