"""What runs in the sandbox. It is sent there as text, and may import only itself and the standard library.

Each import is paid for by every episode, so these modules make few, and take `posix` for `os`.
"""
