"""The layers that policies, critics and reward signals are made of."""
