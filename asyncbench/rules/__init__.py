"""Rule systems: expressions, their worked solutions, and how a reply departs from one."""
