version: 1
cluster: lab
measuredFrom: "2027-01-04T20:00:00Z"
