# Runs turndown from outside a GKE cluster, which can then sleep with no node at all.
#
# Repository variables: TURNDOWN_URL and TURNDOWN_SHA256 (your build for linux/amd64), GCP_PROJECT,
# GCP_IDENTITY_PROVIDER, GCP_SERVICE_ACCOUNT, GKE_LOCATION and GKE_CLUSTER.
name: turndown

on:
  # The schedules decide what a run does, so these times need not follow them or the time zone.
  # GitHub may start a run late or drop it; the next one catches up.
  schedule:
    - cron: "7,37 * * * *"
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: write # the status branch
  id-token: write

concurrency: turndown

jobs:
  converge:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - name: Install turndown
        env:
          URL: ${{ vars.TURNDOWN_URL }}
          SHA256: ${{ vars.TURNDOWN_SHA256 }}
        run: |
          curl -fsSL -o "$RUNNER_TEMP/turndown" "${URL:?set the repository variable TURNDOWN_URL}"
          echo "${SHA256:?set the repository variable TURNDOWN_SHA256}  $RUNNER_TEMP/turndown" | sha256sum -c
          chmod +x "$RUNNER_TEMP/turndown"

      - uses: google-github-actions/auth@v3
        with:
          workload_identity_provider: ${{ vars.GCP_IDENTITY_PROVIDER }}
          service_account: ${{ vars.GCP_SERVICE_ACCOUNT }}

      - uses: google-github-actions/get-gke-credentials@v3
        with:
          project_id: ${{ vars.GCP_PROJECT }}
          location: ${{ vars.GKE_LOCATION }}
          cluster_name: ${{ vars.GKE_CLUSTER }}

      - name: Sleep or wake, and report
        env:
          TOKEN: ${{ github.token }}
          TURNDOWN_GIT_URL: ${{ github.server_url }}/${{ github.repository }}.git
          TURNDOWN_GIT_AUTH_DIR: ${{ runner.temp }}/git
          TURNDOWN_CLUSTER_NAME: ${{ vars.GKE_CLUSTER }}
          TURNDOWN_CLOUD: gke
          TURNDOWN_CLOUD_CLUSTER: projects/${{ vars.GCP_PROJECT }}/locations/${{ vars.GKE_LOCATION }}/clusters/${{ vars.GKE_CLUSTER }}
          TURNDOWN_GIT_PATH: schedules
        run: |
          mkdir -m 700 "$TURNDOWN_GIT_AUTH_DIR"
          printf x-access-token > "$TURNDOWN_GIT_AUTH_DIR/username"
          printf %s "$TOKEN" > "$TURNDOWN_GIT_AUTH_DIR/password"
          "$RUNNER_TEMP/turndown" run --once
