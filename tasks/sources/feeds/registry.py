"""Every live feed, the agencies' own lists first."""

from tasks.sources.feeds import cma, decks, jtwc, nhc

FEEDS = {feed.name: feed for feed in (jtwc.FEED, nhc.FEED, cma.FEED, decks.JTWC_FEED, decks.NHC_FEED)}
