"""The fixed tasks with default settings, beside the rivals' figures.

python benchmarks/scores.py --seeds 3 [encode:xsens forecast:hdm05 ...]
"""

from harness import yardstick

if __name__ == "__main__":
    yardstick().main()
