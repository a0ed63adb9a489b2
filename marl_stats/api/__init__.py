"""One module for each public function. It declares the function's options, and joins the layers.

The command line reads these declarations for `--help`, so a function imports its layers only when it is called.
"""
