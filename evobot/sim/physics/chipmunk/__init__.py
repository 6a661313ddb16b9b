"""Access to Chipmunk, Pymunk's C library, from compiled code. Only this package uses Pymunk's private API."""
