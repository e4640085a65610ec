"""The benchmarks, a file for each subject. Every file here is found and loaded."""
