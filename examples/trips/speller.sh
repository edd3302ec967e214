#!/bin/sh
# An :exec module. Its standard input and output are its connection, and it is registered already.
while read -r message; do
    word=$(echo "$message" | sed -n 's/.*(shout \([a-z]*\)).*/\1/p' | tr '[:lower:]' '[:upper:]')
    label=$(echo "$message" | sed -n 's/.*:reply-with \([^ )]*\).*/\1/p')
    asker=$(echo "$message" | sed -n 's/.*:sender \([^ )]*\).*/\1/p')
    [ -n "$word" ] && echo "(reply :receiver $asker :in-reply-to $label :content (shouted $word))"
done
