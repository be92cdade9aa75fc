# shellcheck shell=sh
# Prints the group and the home of the user $1.
id -gn -- "$1" && getent passwd -- "$1" | cut -d: -f6
