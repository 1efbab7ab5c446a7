"""Finding out what is wrong with a set-up, without changing anything in Label Studio."""
