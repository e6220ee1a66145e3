"""From runs to what they show: rankings, gaps, verdicts and the gate."""
