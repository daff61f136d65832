"""What each release stored, and the tests that later releases can carry on from it."""
