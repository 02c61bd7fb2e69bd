# sandgauge's side of a product's sandbox. The probe runs in the background,
# between a FIFO and a file, so that no request lasts long and each can be
# repeated: a folder is made only once, which guards every step that acts.
cd "${0%/*}" || exit

case $1 in
start) # SHA-256
  if [ ! -d started ]; then
    base64 -d <probe.txt >probe && chmod 700 probe || exit
    sum=$(sha256sum <probe) || exit
    [ "${sum%% *}" = "$2" ] || { echo "the probe was damaged on its way"; exit 1; }
    [ -p in ] || mkfifo in || exit
    : >>out
    if mkdir started; then
      ("${0%/*}/probe" <>in >>out 2>err; echo $? >ending; mv ending status) </dev/null >/dev/null 2>&1 &
    fi
  fi
  echo "@reply"
  ;;
send) # FILE
  if mkdir "$2.sent" 2>/dev/null; then
    cat "$2" 1<>in 2>/dev/null </dev/null &
  fi
  echo "@reply"
  ;;
read) # FILE FIRST-BYTE COUNT
  # The status comes first: once there is one, the output is whole.
  status=
  [ ! -f status ] || read -r status <status
  [ -f "$2" ] || { echo "the probe's files are gone"; exit 1; }
  echo "@reply $status"
  tail -c "+$3" "$2" 2>/dev/null | head -c "$4" | base64
  ;;
esac
echo "@end"
