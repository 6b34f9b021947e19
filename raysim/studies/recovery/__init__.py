"""How well item parameters and abilities are recovered, for any model of the engine."""
