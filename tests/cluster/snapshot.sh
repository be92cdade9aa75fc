#!/bin/sh
# Runs in a guest, as root. Prints one line for each fact about the system, and starts it with what it is about.
set -eu
find / -xdev -printf '%p %y %m %u:%g %l\n'
find / -xdev -type f -exec md5sum {} + | sed -E 's/^([^ ]*)  (.*)/\2 \1/'
# A digest says that a file differs, and its lines say how. Users and groups are among these.
grep -rIn '' /etc /home --exclude='ssh_host_*' | sed 's/:/ line /'
dpkg-query --show --showformat 'package ${Package} ${Version} ${Status}\n'
apt-mark showmanual | sed 's/^/manual /'
systemctl list-unit-files --no-legend | awk '{ print "unit", $1, $2 }'
systemctl list-units --type service --state active,failed --no-legend --plain | awk '{ print "service", $1, $3, $4 }'
sysctl kernel.kptr_restrict
sysctl -a -r '^net.ipv4.conf.all'
