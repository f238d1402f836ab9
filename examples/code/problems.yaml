# Twelve problems. The model gets the `prompt` alone.
- id: double
  prompt: |
    def double(n):
        """Twice n."""
  canonical_solution: "    return n * 2"
  test: |
    assert double(4) == 8
    assert double(-1) == -2
- id: is_even
  prompt: |
    def is_even(n):
        """Whether n is even."""
  canonical_solution: "    return n % 2 == 0"
  test: |
    assert is_even(4) == True
    assert is_even(7) == False
- id: last_digit
  prompt: |
    def last_digit(n):
        """The last digit of n, whatever its sign."""
  canonical_solution: "    return abs(n) % 10"
  test: |
    assert last_digit(123) == 3
    assert last_digit(-47) == 7
- id: clamp
  prompt: |
    def clamp(n, low, high):
        """The number nearest to n from low to high."""
  canonical_solution: "    return max(low, min(n, high))"
  test: |
    assert clamp(9, 0, 5) == 5
    assert clamp(-2, 0, 5) == 0
- id: minutes
  prompt: |
    def minutes(seconds):
        """How many minutes have begun."""
  canonical_solution: "    return -(-seconds // 60)"
  test: |
    assert minutes(61) == 2
    assert minutes(0) == 0
- id: mean
  prompt: |
    def mean(numbers):
        """Their average, or 0 if there are none."""
  canonical_solution: "    return sum(numbers) / max(len(numbers), 1)"
  test: |
    assert mean([1, 2]) == 1.5
    assert mean([]) == 0
- id: largest
  prompt: |
    def largest(numbers):
        """The largest, or None if there are none."""
  canonical_solution: "    return max(numbers, default=None)"
  test: |
    assert largest([3, 8]) == 8
    assert largest([]) == None
- id: spread
  prompt: |
    def spread(numbers):
        """The largest less the smallest."""
  canonical_solution: "    return max(numbers) - min(numbers)"
  test: |
    assert spread([4, 9, 1]) == 8
- id: unique
  prompt: |
    def unique(items):
        """Without repeats, in the same order."""
  canonical_solution: "    return list(dict.fromkeys(items))"
  test: |
    assert unique([3, 1, 3]) == [3, 1]
- id: flatten
  prompt: |
    def flatten(lists):
        """All their items in one list."""
  canonical_solution: "    return [item for each in lists for item in each]"
  test: |
    assert flatten([[1], [], [2, 3]]) == [1, 2, 3]
- id: shout
  prompt: |
    def shout(text):
        """In capitals, with an exclamation mark."""
  canonical_solution: "    return text.upper() + '!'"
  test: |
    assert shout('hi') == 'HI!'
- id: word_count
  prompt: |
    def word_count(text):
        """How many words it has."""
  canonical_solution: "    return len(text.split())"
  test: |
    assert word_count('a  b') == 2
    assert word_count('') == 0
