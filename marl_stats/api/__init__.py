"""One module for each public function. It checks the arguments and joins the layers."""
