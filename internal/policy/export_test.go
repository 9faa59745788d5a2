package policy

// Policy lets tests try the rules one by one.
type Policy = rules
