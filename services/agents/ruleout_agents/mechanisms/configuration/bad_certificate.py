"""A TLS certificate is expired, untrusted or issued for another name."""

from ruleout.model.advice import Risk
from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.mechanisms.next_steps import LOGS_COMMAND
from ruleout_agents.mechanisms.triggers import REJECTION_PREDICTIONS, define_fault_trigger, define_saturation_trigger
from ruleout_agents.model.mechanism import BaseRate, Mechanism, RemediationTemplate, Trigger
from ruleout_agents.model.signal_definition import LogPattern, SignalDefinition

CERTIFICATE_FAILURE = SignalDefinition(
    "certificate_failure",
    Analyst.NETWORK,
    log_patterns=(
        LogPattern(
            r"\bx509: "
            r"|certificate[ _](?:verify[ _]failed|verification failed|(?:has |is )?expired|is not (?:yet )?valid)"
            r"|(?:bad|unknown|invalid|expired|untrusted)[ _]certificate|certificate[ _]unknown|alert unknown ca"
            r"|pkix path|sslhandshakeexception|certificateexpiredexception|cert_has_expired|err_tls_cert|err_cert_"
            r"|unable to (?:get local issuer|verify the first) certificate|error: self.signed certificate"
            r"|depth_zero_self_signed|remote certificate (?:is invalid|was rejected)"
            r"|ssl certificate (?:problem|verify error)|invalid peer certificate"
            r"|no subject alternative (?:dns name matching|names (?:present|matching))"
            r"|(?:ssl|tls)[ _]handshake (?:failed|failure)|ssl_do_handshake\(\) failed|tls: handshake failure",
            priority=200,
        ),
    ),
)
CERTIFICATE_EXPIRY = SignalDefinition("certificate_expiry", Analyst.NETWORK)
INVALID_CERTIFICATE = SignalDefinition("invalid_certificate", Analyst.NETWORK)

_CLAIM = "A certificate that {component} serves or must trust is not valid"
_NEXT_STEP = "Read the dates, names and issuer of the certificate with `openssl s_client`, and what {component} trusts."

MECHANISM = Mechanism(
    id="bad_certificate",
    category=Category.CONFIGURATION,
    triggers=(
        Trigger(
            signals=(CERTIFICATE_FAILURE,),
            claim=_CLAIM,
            predictions=REJECTION_PREDICTIONS,
            base_rate=BaseRate.OFTEN,
            next_step=_NEXT_STEP,
        ),
        define_saturation_trigger(CERTIFICATE_EXPIRY, "The certificate of {component} has expired", _NEXT_STEP),
        define_fault_trigger(INVALID_CERTIFICATE, _CLAIM, _NEXT_STEP),
    ),
    data_kind=DataKind.KUBERNETES,
    diagnostic_command=LOGS_COMMAND,
    remediations=(
        RemediationTemplate(
            "Renew or replace the certificate of {component}.", Risk.MEDIUM, "Keep the old one and its key."
        ),
    ),
    runbook_keywords=("certificate", "cert", "tls", "ssl"),
)
