"""The wordings that give away an account or a project."""

from faultbox.privacy.names import NAME, OPENING, given, image, repository
from faultbox.privacy.search import Telltale
from faultbox.privacy.settings import QUOTE, any_case, settings

_ACCOUNT_NAMES = (
    "account account_name account_id entity org organi[sz]ation org_id team tenant tenant_id subscription_id"
    " cluster cluster_name group_id partition qos reservation queue_name wckey aws_profile"
)
_PROJECT_NAMES = (
    "namespace project project_name project_id bucket bucket_name workspace job_name experiment_name run_name"
    " submission_id claim_name exp_name run_group wandb_name wandb_group study_name"
)

PROJECT_TELLTALES = [
    Telltale(rf"Pulling from (?P<repository>{NAME}/{NAME})", repository=repository),
    *given(_ACCOUNT_NAMES, "account"),
    *given(_PROJECT_NAMES, "project"),
    Telltale(rf"(?:SBATCH|sbatch|srun|salloc|PBS|qsub)(?: [^\n]{{0,200}}?)? -A ?(?P<account>{NAME})"),
    Telltale(rf"#(?:SBATCH|BSUB|PBS|\$) +-(?:[pqP] ?(?P<account>{NAME})|[JN] (?P<project>(?!\d){NAME}))"),
    Telltale(rf"SBATCH +-J(?P<project>{NAME})"),
    Telltale(
        rf"{any_case('account partition cluster organi[sz]ation resource_group')} {QUOTE}(?P<account>{NAME}){QUOTE}"
    ),
    Telltale(
        rf"{any_case('project experiment bucket workspace persistentvolumeclaim')}(?: with name| named)?[ (]"
        rf"{QUOTE}(?P<project>{NAME}){QUOTE}"
    ),
    Telltale(
        rf"(?:job\.batch|\.kubeflow\.org|\.x-k8s\.io|\.ray\.io)/(?P<project>{NAME}) (?:created|deleted|configured)"
    ),
    Telltale(rf"(?://s3[\w.-]{{0,30}}\.amazonaws|//storage\.googleapis)\.com/(?P<project>{NAME})"),
    Telltale(rf"projects/(?P<project>{NAME})/(?:zones|regions|locations|global|secrets)/"),
    Telltale(rf"View run (?P<project>{NAME}) at"),
    Telltale(rf"(?:load_dataset|from_pretrained)\({QUOTE}(?P<repository>{NAME}/{NAME}){QUOTE}", repository=repository),
    Telltale(rf"(?:kubectl|helm)\b[^\n]{{0,200}}? -n[ =](?P<project>{NAME})"),
    Telltale(
        rf"(?:namespaces? {QUOTE}|in namespace |(?:on|to|from|in) bucket (?=[a-z])|current-context: |use-context "
        rf"|Job_id=\d+ Name=|set project |Syncing run |namespaces/|/projects/"
        rf"|/resource[Gg]roups/|serviceaccount:)(?P<project>{NAME})"
    ),
    Telltale(
        rf"arn:aws[\w-]*:[\w-]+:[\w-]*:(?P<id>\d{{12}})?:(?:[\w-]+[/:])?(?P<account>{NAME})(?:/(?P<user>{NAME}))?"
    ),
    Telltale(r"(?P<id>\d{12})\.dkr\.|(?i:account)(?i:[_ -]?id)?[\"':= ]{1,6}(?P<id2>\d{12})\b"),
    Telltale(rf"(?:s3[an]?|gs|gcs|oss|az|abfss?|wasbs?|r2|oci|cos)://(?P<project>{NAME})"),
    Telltale(
        r"(?:(?:wandb\.(?:ai|io)|comet\.(?:ml|com)|neptune\.ai|(?:huggingface|hf)\.co(?:/api)?|git(?:hub|lab)[\w.-]*\.\w+"
        rf"|ghcr\.io|gcr\.io|nvcr\.io|docker\.io|quay\.io|pkg\.dev)[/:]|hf://)(?:(?:datasets|models|spaces|repos)/)?"
        rf"(?P<repository>{NAME}(?:/{NAME})?)",
        repository=repository,
    ),
    Telltale(rf"[/:](?P<repository>{NAME}/{NAME})(?:/runs/[a-z0-9]{{8}}\b|\.git\b|/_git/)", repository=repository),
    Telltale(r"(?:vpc|subnet|sg|fs|vol|snap|ami|eni|cr)-(?P<id>0[0-9a-f]{16})"),
    Telltale(rf"(?:@(?:o2ib|tcp)\d{{0,3}}:/|[Aa]llocation (?=[A-Z-]{{2,9}}\d{{4}}))(?P<account>{NAME})"),
    Telltale(rf"Error: (?P<repository>{NAME}/{NAME}) (?:is not a local folder|does not appear)", repository=repository),
    Telltale(r"(?:models|datasets)--(?P<owner>\w[\w.]*(?:-[\w.]+)*)--", owner=repository),
    *(
        Telltale(pattern, repository=repository)
        for pattern in settings(
            any_case("repo_id name_or_path model model_id model_name dataset dataset_name"),
            rf"{OPENING}(?P<repository>{NAME}/{NAME})",
        )
    ),
    Telltale(
        rf"(?:[Ii]mage(?:{QUOTE})?[:= ] {{0,40}}{OPENING}|FROM |docker://|docker (?:pull|push) )"
        r"(?P<image>[\w.-]+(?::\d+)?(?:[/#][\w.-]+){1,4})[:@]\w",
        image=image,
    ),
]
