"""Replays passages near real storms: as filed, following the advice, and keeping the 1-2-3 rule."""
