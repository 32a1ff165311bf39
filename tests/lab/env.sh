# shellcheck shell=bash
# Source this to use the test tools. Providers come from a local mirror, and AWS calls stay on loopback.
export LAB="${LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/terrane-lab}"
# Root runs PostgreSQL as another user, who cannot enter root's home.
if [ "$(id -u)" = 0 ]; then export LAB_POSTGRES=/var/cache/terrane-lab/postgres; else export LAB_POSTGRES=$LAB/postgres; fi
export PATH="$LAB/tools/bin:$LAB/terraform/bin:$PATH:$LAB/moto/bin:$LAB_POSTGRES/bin:$LAB/node/bin:$LAB/azurite/node_modules/.bin"
export TF_CLI_CONFIG_FILE="$LAB/cli.tfrc"
export CHECKPOINT_DISABLE=1
# The history of test states stays out of the user's own.
export XDG_STATE_HOME="$LAB/user-state"

export AWS_ENDPOINT_URL="http://127.0.0.1:${MOTO_PORT:-5055}"
export AWS_ACCESS_KEY_ID=lab AWS_SECRET_ACCESS_KEY=lab AWS_REGION=us-east-1
export AWS_EC2_METADATA_DISABLED=true
