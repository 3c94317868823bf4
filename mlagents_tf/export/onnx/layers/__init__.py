"""The policy's layers, in the forms that Unity's runtimes, Barracuda and Sentis, compute correctly."""
