#!/bin/sh
# A model-free `claude`, the same for every tool: it sleeps as long as its task's title says and writes one file.
case "$1" in
  --version) echo "2.1.358 (Claude Code)"; exit;;
  auth) echo '{"loggedIn":true,"authMethod":"api_key"}'; exit;;
esac
case "$*" in
  *--input-format*) prompt=$(head -n 1);;
  *job_*) prompt="$*";;
  *) prompt=$(cat);;
esac
case "$prompt" in
  *job_*) ;;
  *) echo '{"type":"result","subtype":"success","is_error":false,"result":"NO CHANGE NEEDED: no job"}'; exit;;
esac
job=${prompt##*job_}; job=${job%%_end*}
[ "${job#*_}" = 0 ] || sleep "${job#*_}"
echo "${job%_*}" > "done-${job%_*}.txt"
if [ -n "$AGENT_COMMITS" ]; then git add "done-${job%_*}.txt" && git commit -qm "Do a task"; fi
echo '{"type":"system","subtype":"init","session_id":"s","tools":[]}'
echo '{"type":"assistant","message":{"id":"m","content":[{"type":"text","text":"Done. <promise>COMPLETE</promise>"}],"usage":{"input_tokens":1,"output_tokens":1}}}'
echo '{"type":"result","subtype":"success","is_error":false,"result":"Done. <promise>COMPLETE</promise>","total_cost_usd":0,"usage":{"input_tokens":1,"output_tokens":1}}'
