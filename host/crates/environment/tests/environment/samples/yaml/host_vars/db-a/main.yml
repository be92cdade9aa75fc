level: own
