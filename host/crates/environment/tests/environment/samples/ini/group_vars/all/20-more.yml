second: 2
enabled: yes
