"""Each page has a loop. A comment with its name marks the line to change."""

from models import Comment, Post
from sqlalchemy import func, orm, select


def _newest():
    return select(Post).order_by(Post.id.desc())  # helper


def _save(session):
    session.commit()


class Repository:
    def __init__(self, model):
        self.model = model

    def statement(self, limit=10):
        return select(self.model).limit(limit)

    def rows(self, session):
        return session.scalars(self.statement()).all()

    def everything(self, session):
        return session.query(self.model).all()  # any_model


class Posts(Repository):  # inherited
    pass


def inherited(session):
    return [post.user.name for post in Posts(Post).rows(session)]


def any_model(session):
    return [post.user.name for post in Repository(Post).everything(session)]


def nested(session):
    posts = session.scalars(select(Post).order_by(Post.id))  # nested
    return [post.user.team.name for post in posts.all()]


def helper(session):
    return [len(post.comments) for post in session.scalars(_newest().limit(10)).all()]


def legacy(session):
    posts = session.query(Post).filter(Post.id > 0).all()  # legacy
    return [post.user.name for post in posts]


def after_join(session):
    posts = session.query(Post).options(orm.joinedload(Post.user)).all()  # after_join
    return [post.user.team.name for post in posts]


def after_selectin(session):
    posts = session.query(Post).options(orm.selectinload(Post.comments)).all()  # after_selectin
    return [comment.user.name for post in posts for comment in post.comments]


def deferred(session):
    return [post.body for post in session.query(Post).all()]  # deferred


def counted(session):
    count = select(func.count(Comment.id))
    return [session.scalar(count.where(Comment.post_id == post.id)) for post in session.query(Post).all()]  # counted


def expired(session):
    posts = session.query(Post).all()
    _save(session)  # expired
    return [post.title for post in posts]
