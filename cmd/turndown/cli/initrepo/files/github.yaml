# Checks each pull request, and keeps one comment on it that shows what it changes.
#
# Set two repository variables: TURNDOWN_URL, where your build of turndown for
# linux/amd64 can be downloaded, and TURNDOWN_SHA256, its checksum.
name: turndown

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: turndown-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2 # the merge, and the target branch as its first parent
          persist-credentials: false

      - name: Install turndown
        env:
          URL: ${{ vars.TURNDOWN_URL }}
          SHA256: ${{ vars.TURNDOWN_SHA256 }}
        run: |
          mkdir -p "$RUNNER_TEMP/bin"
          curl -fsSL -o "$RUNNER_TEMP/bin/turndown" "${URL:?set the repository variable TURNDOWN_URL}"
          echo "${SHA256:?set the repository variable TURNDOWN_SHA256}  $RUNNER_TEMP/bin/turndown" | sha256sum -c
          chmod +x "$RUNNER_TEMP/bin/turndown"
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"

      - name: Check
        run: turndown check -o github

      # After a failed check the plan lists the errors, so no old plan is left standing.
      - name: Plan
        if: ${{ !cancelled() }}
        run: turndown plan --base HEAD^1 -o markdown | tee "$RUNNER_TEMP/plan.md" >> "$GITHUB_STEP_SUMMARY"

      # A pull request from a fork may not comment. Its plan is in the job's summary.
      - name: Comment
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          test -s "$RUNNER_TEMP/plan.md"
          issues="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues"
          id=$(gh api --paginate "$issues/$NUMBER/comments" --jq '.[]
            | select(.user.login == "github-actions[bot]" and (.body | startswith("<!-- turndown plan -->"))) | .id' | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent -X PATCH "$issues/comments/$id" -F "body=@$RUNNER_TEMP/plan.md"
          else
            gh api --silent "$issues/$NUMBER/comments" -F "body=@$RUNNER_TEMP/plan.md"
          fi
