# shellcheck shell=sh
# $1 is etcd's folder. If the file $2 exists, the data there is from a restore that was cut off.
set -e
cd "$1"
[ -d garboard-restored/member ]
if [ ! -e "$2" ] && [ -d member ]; then
    aside=member.before-restore number=1
    while [ -e "$aside" ]; do aside=member.before-restore.$((number += 1)); done
    mv member "$aside"
fi
touch "$2"
rm -rf member
mv garboard-restored/member member
rmdir garboard-restored
