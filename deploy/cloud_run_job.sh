#!/usr/bin/env bash
# Schedules `exobeam run` as a nightly Cloud Run job. It reads gs://$BUCKET/job.yaml and works in
# gs://$BUCKET/job. Set WITH_DATAFLOW=1 if that config has a `dataflow:` block, and give the block
# service_account_email: exobeam-job@$PROJECT.iam.gserviceaccount.com.
# Run it again to change the image, or after a failure: it updates what is there.
set -euo pipefail
: "${PROJECT:?}" "${REGION:?}" "${BUCKET:?}" "${IMAGE:?the image that deploy/build_image.py built}"
job="exobeam-job@$PROJECT.iam.gserviceaccount.com"
trigger="exobeam-trigger@$PROJECT.iam.gserviceaccount.com"
export CLOUDSDK_CORE_PROJECT="$PROJECT"

# A new service account can take a minute or more to become known to the other services.
patiently() {
  for _ in $(seq 17); do
    "$@" && return
    echo "Trying again in 10 s." >&2
    sleep 10
  done
  "$@"
}

for account in "$job" "$trigger"; do
  gcloud iam service-accounts describe "$account" >/dev/null 2>&1 || gcloud iam service-accounts create "${account%@*}"
done
patiently gcloud storage buckets add-iam-policy-binding "gs://$BUCKET" --member "serviceAccount:$job" \
  --role roles/storage.objectUser --condition None

if [ -n "${WITH_DATAFLOW:-}" ]; then
  # Dataflow's workers pull the image as this account.
  for role in roles/dataflow.developer roles/dataflow.worker roles/artifactregistry.reader; do
    patiently gcloud projects add-iam-policy-binding "$PROJECT" --member "serviceAccount:$job" --role "$role" --condition None
  done
  patiently gcloud iam service-accounts add-iam-policy-binding "$job" --member "serviceAccount:$job" \
    --role roles/iam.serviceAccountUser --condition None
fi

# A retry starts at once, so it must wait for the dead attempt's lease to run out. It then resumes.
patiently gcloud run jobs deploy exobeam --region "$REGION" --image "$IMAGE" --service-account "$job" \
  --cpu 4 --memory 8Gi --task-timeout 12h --max-retries 3 --command exobeam \
  --args "run,--config,gs://$BUCKET/job.yaml,--output-dir,gs://$BUCKET/job,--set,job.outwait_lease=true"
patiently gcloud run jobs add-iam-policy-binding exobeam --region "$REGION" --member "serviceAccount:$trigger" \
  --role roles/run.invoker

verb=create
if gcloud scheduler jobs describe exobeam-nightly --location "$REGION" >/dev/null 2>&1; then verb=update; fi
patiently gcloud scheduler jobs "$verb" http exobeam-nightly --location "$REGION" --schedule "30 2 * * *" \
  --http-method POST --oauth-service-account-email "$trigger" \
  --uri "https://run.googleapis.com/v2/projects/$PROJECT/locations/$REGION/jobs/exobeam:run"
