"""The model's constants. docs/diagnosis.md says where each enters."""

import numpy as np

# How far a healthy period strays from another, as relative standard deviations.
EVENT_DRIFT = 0.06  # of the sessions that hold an event, all together
CELL_DRIFT = 0.16  # of one feature alone
DRIFT_SCALES = np.geomspace(0.008, 4, 6)  # factors of those two variances; each scope has its own
DRIFT_SCALE_SPREAD = 0.7  # of the factor's logarithm, about what the controls show
POPULARITY_DRIFT = 0.03  # of an event, until the controls show its own
ENTRY_DRIFT = 0.15  # likewise, of the sessions that begin at it
TRAFFIC_DRIFT = 0.1  # of the number of sessions
COUNT_DRIFT = 0.08  # of an event's count per session
SEGMENT_DRIFT = 0.1  # the share of the drift's variance that the rest of the window leaves to a segment
SEGMENT_POPULARITY = 0.01  # likewise of popularity's, which is sized for the whole window
MOST_DRIFT = 0.35
DISPERSION = 80.0  # the negative binomial's shape

# Shrinkage, in sessions.
PSEUDOCOUNT = 0.7
RIDGE = 0.22
SEGMENT_PRIOR = 25.0  # a segment is like everyone else until it has about this many of its own
SAME_DAY_PRIOR = 40.0  # the rest of the window corrects the controls once it has about this many
SAME_DAY_POWER = 0.7  # the share of that correction which is taken
SMALL_REACH = 20.0  # a step with fewer is an unlikely place for an incident

# Weighing the control periods.
DISAGREEMENT = 12.0  # the squared z-score at which one counts half
UNLIKENESS = 3.0  # the variance of one, for each unit by which it differs from the window all over

# How far users' reactions may stray from an edit.
EDIT_ERROR = 0.25  # as a share of the edit
EXACT_ODDS = 1.0  # that they do not stray at all
LEAST_SEEN = 0.15  # the share of a move that counts as seen when none of it is
FREE_CHANGE = 0.6  # freely around its event
FREE_CHANGE_ODDS = 0.01
COST_ERROR = 0.08  # as a share of its cost
MISFIT_ODDS = 0.03  # that its cost is quite another
OUTLIERS = 0.02  # the share of sessions that are odd under any model

# The share of attempts that a fault hits. Small shifts happen every day, so they need more evidence.
STRENGTHS = np.array([0.03, 0.06, 0.12, 0.2, 0.3, 0.42, 0.55, 0.68, 0.8, 0.91, 0.995])
STRENGTH_PRIOR = np.log([0.0003, 0.001, 0.005, 0.03, 0.1, 0.14, 0.15, 0.15, 0.15, 0.14, 0.14])

# Prior odds.
ALERT_ODDS = 10.0  # for an alerted event
SUSPECTED_ODDS = 10.0  # for what an earlier pass found
OLD_ONSET_ODDS = 0.001  # for an onset long before the window
OLD_HARMLESS_ODDS = 1000.0  # for a change that has lasted being one of the log alone

# The log of the odds against each way of narrowing a fault, beyond the number of choices that it has.
ONSET_COST = 1.5
END_COST = 2.5
COURSE_COST = 3.0
ROUTE_COST = 0.7
SEGMENT_COST = 1.0
VALUE_COST = 2.0  # for each further value of an attribute
OWN_STRENGTH_COST = 8.0  # for the rest being hit too, but less
# In a large log everything differs a little, so each must also gain this share of all the evidence.
COURSE_SHARE = 0.015
ATTRIBUTE_SHARE = 0.1
VALUE_SHARE = 0.03
NEXT_SHARE = 0.02  # of a further fault
SITE_WIDE_SHARE = 0.5  # of a further fault of every step

# The scores that a claim needs.
SOLID_SCORE = 3.0
NEXT_SCORE = 6.0  # of a further fault
OLD_SCORE = 6.0  # of a change that is older than the window
DRIFT_SCORE = 20.0  # likewise, if it is no known fault of one event
CHANGE_SCORE = 30.0  # of the kinds that ordinary releases cause, as every log has some of those
UNDATED_SCORE = 10.0  # of one that may be, as the log lacks the day before
UNDATED_CHANGE_SCORE = 120.0  # likewise, of the kinds that ordinary releases cause
LEAST_EXPLAINED = 0.5  # the share of the change that a kind must account for to be named

# What the verdict needs beside a score.
FEWEST_SESSIONS = 30  # with fewer, finding nothing means nothing
LEAST_STRENGTH = 0.1  # of a fault that was not alerted
LEAST_TRAFFIC_RATIO = 1.3  # of all sessions, for those of one entry to be the answer
LEAST_SHARE = 0.3  # of an alerted event's change, for the alert to count as explained
TRAFFIC_RANK = 24.0  # the most that a change in volume counts for, in the order of causes
OTHER_RANK = 0.25  # the share of its score that a change of no known kind counts for

LATEST_ALERT_MINUTES = 65  # how long a fault usually runs before an alert, at most
PREEXISTING_MINUTES = 120
