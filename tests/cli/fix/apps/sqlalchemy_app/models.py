from sqlalchemy import Column, ForeignKey, Integer, Text
from sqlalchemy.orm import declarative_base, deferred, relationship

Base = declarative_base()


class Team(Base):
    __tablename__ = "team"
    id = Column(Integer, primary_key=True)
    name = Column(Text)


class User(Base):
    __tablename__ = "user"
    id = Column(Integer, primary_key=True)
    name = Column(Text)
    team_id = Column(ForeignKey("team.id"))
    team = relationship(Team)


class Post(Base):
    __tablename__ = "post"
    id = Column(Integer, primary_key=True)
    title = Column(Text)
    body = deferred(Column(Text))
    user_id = Column(ForeignKey("user.id"))
    user = relationship(User)
    comments = relationship("Comment", order_by="Comment.id")


class Comment(Base):
    __tablename__ = "comment"
    id = Column(Integer, primary_key=True)
    post_id = Column(ForeignKey("post.id"))
    user_id = Column(ForeignKey("user.id"))
    user = relationship(User)


def seed(session):
    for number in range(3):
        user = User(name=f"u{number}", team=Team(name=f"t{number}"))
        comments = [Comment(user=User(name=f"c{number}"))]
        session.add(Post(title=f"p{number}", body="text", user=user, comments=comments))
    session.commit()
