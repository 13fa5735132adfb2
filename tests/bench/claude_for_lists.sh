#!/bin/sh
# A model-free `claude`. As the planner it gives a stored answer. As a worker it does each job of its task.
case "$1" in
  --version) echo "2.1.358 (Claude Code)"; exit;;
  auth) echo '{"loggedIn":true,"authMethod":"api_key"}'; exit;;
esac
prompt=$(head -n 1)
if [ "$LOKI_ROLE" = planner ]; then
  sleep "$(cat "$SCRATCH/seconds")"
  result=$(cat "$SCRATCH/answer")
else
  for job in $(printf %s "${prompt##*<task>}" | grep -o 'job_t[0-9]*_[0-9.]*_end' | cut -d_ -f2,3); do
    sleep "${job#*_}"
    echo "${job%_*}" > "done-${job%_*}.txt"
  done
  result='"Done."'
fi
echo '{"type":"system","subtype":"init","session_id":"s","tools":[]}'
printf '{"type":"result","subtype":"success","is_error":false,"result":%s}\n' "$result"
