"""A set of programs with known bugs, on which `debugdctl why` is tested and scored."""
