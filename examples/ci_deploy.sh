#!/bin/sh
# A deploy in two CI steps, with no runner kept waiting between them. Both run in the same folder:
#
#   sh ci_deploy.sh ask COMMIT      when the build has passed
#   sh ci_deploy.sh deploy COMMIT   later: a manual job, a schedule, or the target of a webhook
#
# Set NODGATE_URL and NODGATE_TOKEN. ci_deploy.toml is the service's config.
step=$1 commit=$2

# The first step asks anew if an earlier request for this commit ended without running.
[ "$step" = ask ] && again=--again
nodgate run --no-wait $again --key "deploy $commit" --reason "The build passed" -- ./deploy.sh "$commit"
status=$?

# 75 means that it still waits, which for the first step is success.
[ "$step" = ask ] && [ $status = 75 ] && exit 0
exit $status
