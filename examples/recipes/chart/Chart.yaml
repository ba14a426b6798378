apiVersion: v2
name: jobs
description: A streaming job and a schedule, for redeploy.sh
version: 0.1.0
