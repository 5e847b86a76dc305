"""The file that models are saved in: a zip of JSON and arrays, which holds no code."""
