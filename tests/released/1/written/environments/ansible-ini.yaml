name: ini
inventory: hosts.ini
