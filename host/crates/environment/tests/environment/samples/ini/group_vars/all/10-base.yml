level: all-file
first: 1
second: 1
