#!/usr/bin/env bash
# Shows what differs from the last commit.
set -euo pipefail

git status --short
git diff HEAD
