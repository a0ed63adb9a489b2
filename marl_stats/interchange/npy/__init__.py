"""The five .npy arrays of maddpg-pytorch's evaluation scripts."""
