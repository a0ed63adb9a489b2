"""Turn the .npy arrays of older evaluation scripts into stores."""
