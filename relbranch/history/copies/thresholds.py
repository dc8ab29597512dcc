"""How alike two changes must be. A share of lines can nominate a commit, and is never a ground for dropping one."""

MOSTLY = 0.5
"""From this share of its lines, a change that something else ties to another is taken for a form of it."""
A_TRACE = 0.25
"""Enough to raise a doubt about a commit with the same title. Adapting a small fix can leave this little."""
ADAPTED_SHARE = 0.75
"""A named backport with less of the change than this is a part of it, and no adaptation."""
NEARLY_ALL = 0.9
"""Needed where no name ties two changes. The rest allows for a reflowed line or a dropped import."""
REWORDED_SHARE = 0.5
"""The share of a line's words that the other change must have at that place, for the line to be a rewording."""
NEARBY_LINES = 3
"""Hunks this close are at one place. It is git's context, and a diff can slide a block by about as much."""
DISTINCTIVE_LINES = 3
"""This many equal lines are the same edit wherever they stand. One or two recur by chance."""
MOST_HUNKS_AT_A_PLACE = 50
"""A stretch with more is a rewrite, as of a translation. Its lines pair only if they are equal."""
