"""What the tests of the tutorial and the recipes run on."""
